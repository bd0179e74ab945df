import gzip

import numpy as np
import pytest

import candsift
from candsift import UnreadableError
from candsift.readers.formats import parse


def section(name, dm, profile):
    return f"""<Section name='{name}'>
    <BestValues><BaryPeriod>0.5</BaryPeriod><Dm>{dm}</Dm><Snr>12</Snr></BestValues>
    <SubIntegrations nSub="2" nBins="4">00FF0010\n\t10FF0000</SubIntegrations>
    <SubBands nSub="2" nBins="4">00000000 00F\nF2000</SubBands>
    <Profile nBins="4">{profile}</Profile>
    <SnrBlock><DmIndex>1 2 3</DmIndex>
    <DataBlock min="2" max="12">0033 FF00 0000</DataBlock></SnrBlock></Section>"""


def phcx(*sections, before=""):
    head = "<head><CentreFreq>1382</CentreFreq><BandWidth>-400</BandWidth></head>"
    return f"{before}<phcf>{head}{''.join(sections)}</phcf>".encode()


OPTIMISED, SEARCHED = section("FFT-pdmpd", -3, "00FF1008"), section("FFT", 9, "FF000000")


@pytest.mark.parametrize("sections", [(OPTIMISED, SEARCHED), (SEARCHED, OPTIMISED)])
def test_the_pdmp_section_is_read_in_either_order(sections):
    candidate = parse(phcx(*sections))
    assert (candidate.period, candidate.dm, candidate.reported_snr) == (0.5, -3, 12)
    assert candidate.profile.tolist() == [0, 255, 16, 8]
    assert candidate.subbands.tolist() == [[0, 0, 0, 0], [0, 255, 32, 0]]
    assert candidate.subband_freqs_mhz.tolist() == [1482, 1282]
    assert candidate.dm_curve.tolist() == pytest.approx([4, 12, 2])


def test_without_a_pdmp_name_the_last_profile_is_read():
    assert parse(phcx(SEARCHED, section("other", 4, "0000FF00"))).dm == 4


def test_gzip_with_a_second_empty_member():
    assert parse(gzip.compress(phcx(OPTIMISED)) + gzip.compress(b"")).dm == -3


def test_external_entities_are_not_followed(tmp_path):
    (tmp_path / "secret").write_text("77")
    doctype = f'<!DOCTYPE phcf [<!ENTITY dm SYSTEM "file://{tmp_path}/secret">]>'
    assert np.isnan(parse(phcx(section("pdmp", "&dm;", "00FF1008"), before=doctype)).dm)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (phcx(OPTIMISED)[:200], "cut-short XML"),
        (gzip.compress(phcx(OPTIMISED))[:-30], "damaged gzip"),
        (gzip.compress(bytes(130 << 20), 1), "inflates to more than the limit"),
        (phcx(OPTIMISED, " " * (17 << 20)), "XML of more than the limit"),
        (b"<html></html>", "not PHCX"),
        (phcx(), "without 'Profile'"),
        (phcx(OPTIMISED.replace('nSub="2"', 'nSub="3"')), "8 values in SubIntegrations"),
        (phcx(OPTIMISED.replace('nSub="2"', 'nSub="99999999"')), "limits"),
        (phcx(OPTIMISED.replace("0.5", "0")), "period"),
        (phcx(section("pdmp", 1, "00ZZ0000")), "damaged value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_has_a_cause(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse(data)


def test_real_dm_curves_peak_at_the_best_dm(outside_data):
    for name in (
        "medlat/pulsar_0001.phcx",
        "htru-s/2009-04-22-14:58:02.11.fil_sigproc_001.phcx.gz",
    ):
        candidate = candsift.read(outside_data / "real" / name)
        assert np.interp(candidate.dm, candidate.dm_trials, candidate.dm_curve) == pytest.approx(
            candidate.reported_snr, rel=0.01
        )
