"""The true pulsars: their spins, orbits, DMs, pulse shapes and brightness.

Periods, spin-downs and DMs follow the ATNF catalogue's (Manchester et al. 2005). Binaries are more
common than there, and their orbital periods are spread evenly in the logarithm.
"""

import math
from dataclasses import dataclass, replace
from string import ascii_uppercase

import numpy as np
from numpy.random import Generator

from year import telescope
from year.telescope import DAY_S, FIRST_MJD, Pointing, Position

KNOWN_PER_NIGHT = 4
NEW_PER_NIGHT = 4
NEW_SNRS = (6.0, 1000.0)
NIGHTS_PER_BRIGHT_PULSAR = 10
FEWEST_BRIGHT_PULSARS = 2
BRIGHT_SNRS = (300.0, 20_000.0)
NEW_BESIDE_EACH_BRIGHT = 6
# A neighbour "at the bright pulsar's DM" is within about this fraction of it.
SAME_DM_SCATTER = 0.01

# Like Terzan 5.
CLUSTER_PULSARS = 30
CLUSTER_KNOWN = 18
CLUSTER_DM = 238.0
CLUSTER_DM_SCATTER = 1.9
CLUSTER_RADIUS_DEG = 0.005
CLUSTER_ACCELERATION_M_PER_S2 = 2e-8

FAMILY_FRACTIONS = {"millisecond": 0.2, "mildly_recycled": 0.05, "young": 0.04, "slow": 0.71}
CLUSTER_FAMILY_FRACTIONS = {"millisecond": 0.87, "mildly_recycled": 0.13}
BINARY_FRACTIONS = {"millisecond": 0.7, "mildly_recycled": 0.65, "young": 0.02, "slow": 0.02}
FASTEST_PERIOD_S = 0.0014
ORBIT_DAYS = (2 / 24, 100.0)
PULSAR_MASS_SUNS = 1.4
SUN_MASS_S = 4.925490947e-6
KEPLER_ITERATIONS = 8

DISPERSION_S_MHZ2 = 4148.808
SCATTERING_INDEX = -3.86
# A pulse that is smeared over more of a turn than this would not be found.
WIDEST_PULSE_TURNS = 0.4
LEAST_DM = 3.0
GALACTIC_POLE = Position(192.859, 27.128)
GALACTIC_CENTRE = Position(266.405, -28.936)


@dataclass(frozen=True)
class Pulsar:
    """A pulsar as it really is. `f0` (Hz) and `f1` (Hz/s) hold at `FIRST_MJD`."""

    name: str
    is_known: bool
    population: str
    """`field`, `bright`, `beside_bright` or `cluster`."""
    family: str
    ra: float
    dec: float
    f0: float
    f1: float
    dm: float
    snr: float
    """At the centre of a beam, without scintillation."""
    width_turns: float
    """The main component's full width at half maximum, before smearing."""
    second_phase_turns: float
    second_height: float
    """Of a second component, relative to the main one."""
    scattering_s: float
    """At the centre of the band."""
    spectral_index: float
    orbit_days: float = 0.0
    """0 for an isolated pulsar."""
    companion_suns: float = 0.0
    axis_light_s: float = 0.0
    """The projected semi-major axis."""
    eccentricity: float = 0.0
    periastron_deg: float = 0.0
    periastron_mjd: float = 0.0

    @property
    def position(self) -> Position:
        return Position(self.ra, self.dec)

    @property
    def is_binary(self) -> bool:
        return self.orbit_days > 0

    @property
    def smeared_width_turns(self) -> float:
        channel_s = compute_channel_smearing_s(self.dm, telescope.CENTRE_MHZ)
        smearing_s = math.hypot(channel_s, self.scattering_s, telescope.SAMPLE_TIME_S)
        return math.hypot(self.width_turns, smearing_s * self.f0)

    def compute_spin_hz(self, mjd: float) -> float:
        """Return the spin frequency, without the orbit's Doppler shift."""
        return self.f0 + self.f1 * (mjd - FIRST_MJD) * DAY_S

    def compute_orbit_delays_s(self, mjd: float, times_s: np.ndarray) -> np.ndarray:
        """Return the light travel time across the orbit, at these times after a barycentric MJD."""
        if not self.is_binary:
            return np.zeros(len(times_s))
        orbits = (mjd - self.periastron_mjd + times_s / DAY_S) / self.orbit_days
        mean_anomaly, e = 2 * np.pi * (orbits % 1), self.eccentricity
        anomaly = mean_anomaly + e * np.sin(mean_anomaly)
        for _ in range(KEPLER_ITERATIONS):
            anomaly -= (anomaly - e * np.sin(anomaly) - mean_anomaly) / (1 - e * np.cos(anomaly))
        omega = math.radians(self.periastron_deg)
        along_axis = math.sin(omega) * (np.cos(anomaly) - e)
        across_axis = math.cos(omega) * math.sqrt(1 - e**2) * np.sin(anomaly)
        return self.axis_light_s * (along_axis + across_axis)

    def compute_apparent_hz(self, mjd: float) -> float:
        """Return the frequency at the barycentre, with the orbit's Doppler shift."""
        before_s, after_s = self.compute_orbit_delays_s(mjd, np.array([-0.5, 0.5]))
        return self.compute_spin_hz(mjd) * float(1 - (after_s - before_s))


def compute_channel_smearing_s(dm: float, frequency_mhz: float) -> float:
    """Return the dispersion delay across one channel."""
    channel_mhz = telescope.BANDWIDTH_MHZ / telescope.CHANNELS
    return 2 * DISPERSION_S_MHZ2 * dm * channel_mhz / frequency_mhz**3


def draw_log_uniform(random: Generator, low: float, high: float) -> float:
    """Return a number whose logarithm is uniform."""
    return low * (high / low) ** random.random()


def draw_choice(random: Generator, fractions: dict[str, float]) -> str:
    """Return one of the keys, each as often as its fraction says."""
    return list(fractions)[random.choice(len(fractions), p=list(fractions.values()))]


def draw_sky(random: Generator, nights: int, pointings: list[Pointing]) -> list[Pulsar]:
    """Return every pulsar. Known ones lie anywhere in the strip, and new ones near some beam."""

    def draw_position_in_a_beam() -> Position:
        beams = pointings[random.integers(len(pointings))].list_beams()
        beam = beams[random.integers(len(beams))]
        return telescope.draw_position_near(random, beam, telescope.BEAM_FWHM_DEG / 4)

    pulsars = []
    for position in telescope.draw_positions_in_strip(random, nights, KNOWN_PER_NIGHT * nights):
        snr = 10 ** random.normal(1.5, 0.5)
        pulsars.append(_draw_pulsar(random, "field", position, snr, is_known=True))
    for _ in range(NEW_PER_NIGHT * nights):
        position = draw_position_in_a_beam()
        pulsars.append(_draw_pulsar(random, "field", position, _draw_faint_snr(random)))
    for _ in range(max(nights // NIGHTS_PER_BRIGHT_PULSAR, FEWEST_BRIGHT_PULSARS)):
        snr = draw_log_uniform(random, *BRIGHT_SNRS)
        bright = _draw_pulsar(random, "bright", draw_position_in_a_beam(), snr, is_known=True)
        pulsars += [bright, *_draw_neighbours(random, bright)]
    cluster = next(each for each in pointings if each.field == telescope.CLUSTER_FIELD)
    return _give_names(pulsars + _draw_cluster(random, cluster.centre))


def _draw_faint_snr(random: Generator) -> float:
    """In a disc, the number of pulsars above a flux density is inversely proportional to it."""
    return min(NEW_SNRS[0] / (1 - random.random()), NEW_SNRS[1])


def _draw_neighbours(random: Generator, bright: Pulsar) -> list[Pulsar]:
    """Return new pulsars that share a beam with a bright one. Half of them have its DM too."""
    neighbours = []
    for number in range(NEW_BESIDE_EACH_BRIGHT):
        position = telescope.draw_position_near(
            random, bright.position, telescope.BEAM_FWHM_DEG / 5
        )
        dm = bright.dm * random.normal(1, SAME_DM_SCATTER) if number % 2 else None
        snr = 1.5 * _draw_faint_snr(random)
        neighbours.append(_draw_pulsar(random, "beside_bright", position, snr, dm=dm))
    return neighbours


def _draw_cluster(random: Generator, centre: Position) -> list[Pulsar]:
    """Return a globular cluster's pulsars. The brighter ones are mostly the known ones."""
    snrs = sorted((_draw_faint_snr(random) for _ in range(CLUSTER_PULSARS)), reverse=True)
    pulsars = []
    for rank, snr in enumerate(snrs):
        position = telescope.draw_position_near(random, centre, CLUSTER_RADIUS_DEG)
        dm = random.normal(CLUSTER_DM, CLUSTER_DM_SCATTER)
        snr *= random.lognormal(0.3, 0.3)
        pulsar = _draw_pulsar(random, "cluster", position, snr, rank < CLUSTER_KNOWN, dm)
        # The cluster's gravity changes the spin-down, and often its sign.
        acceleration = random.normal(0, CLUSTER_ACCELERATION_M_PER_S2)
        f1 = pulsar.f1 - pulsar.f0 * acceleration / telescope.LIGHT_M_PER_S
        pulsars.append(replace(pulsar, f1=f1))
    return pulsars


def _draw_pulsar(
    random: Generator,
    population: str,
    position: Position,
    snr: float,
    is_known: bool = False,
    dm: float | None = None,
) -> Pulsar:
    """Draw again until the pulse survives its smearing."""
    fractions = CLUSTER_FAMILY_FRACTIONS if population == "cluster" else FAMILY_FRACTIONS
    while True:
        family = draw_choice(random, fractions)
        period_s, period_derivative = _draw_spin(random, family)
        own_dm = dm or _draw_dm(random, family, position)
        width_turns = min(0.022 * period_s**-0.25 * random.lognormal(0, 0.5), 0.3)
        has_interpulse = random.random() < (0.3 if family == "millisecond" else 0.03)
        second_phase = random.normal(0.5, 0.05) if has_interpulse else random.normal(0, width_turns)
        pulsar = Pulsar(
            name="",
            is_known=is_known,
            population=population,
            family=family,
            ra=position.ra,
            dec=position.dec,
            f0=1 / period_s,
            f1=-period_derivative / period_s**2,
            dm=own_dm,
            snr=snr,
            width_turns=width_turns,
            second_phase_turns=second_phase,
            second_height=random.uniform(0, 0.9),
            scattering_s=_draw_scattering_s(random, own_dm),
            spectral_index=random.normal(-1.6, 0.6),
        )
        if period_s > FASTEST_PERIOD_S and pulsar.smeared_width_turns < WIDEST_PULSE_TURNS:
            is_binary = random.random() < BINARY_FRACTIONS[family]
            return _add_orbit(random, pulsar) if is_binary else pulsar


def _draw_spin(random: Generator, family: str) -> tuple[float, float]:
    """Return a period in s, and its derivative."""
    if family == "millisecond":
        return 10 ** random.normal(-2.41, 0.2), 10 ** random.normal(-19.9, 0.5)
    if family == "mildly_recycled":
        return draw_log_uniform(random, 0.012, 0.1), 10 ** random.normal(-18.5, 0.7)
    if family == "young":
        return draw_log_uniform(random, 0.04, 0.3), 10 ** random.normal(-13.4, 0.5)
    return 10 ** random.normal(-0.17, 0.37), 10 ** random.normal(-14.75, 0.95)


def _draw_dm(random: Generator, family: str, position: Position) -> float:
    """Return a DM below a rough estimate of the Galaxy's whole DM in this direction."""
    direction = telescope.compute_direction(*position)
    sine_of_latitude = abs(direction @ telescope.compute_direction(*GALACTIC_POLE))
    towards_centre = max(direction @ telescope.compute_direction(*GALACTIC_CENTRE), 0)
    highest_dm = min(25 / sine_of_latitude, 300 + 900 * towards_centre)
    median_dm = 80 if family == "millisecond" else 190
    while True:
        dm = median_dm * 10 ** random.normal(0, 0.45)
        if LEAST_DM < dm < highest_dm:
            return dm


def _draw_scattering_s(random: Generator, dm: float) -> float:
    """The relation of Bhat et al. (2004), which gives ms at 1 GHz, with its scatter."""
    log_dm = math.log10(dm)
    log_ms = -6.46 + 0.154 * log_dm + 1.07 * log_dm**2 + random.normal(0, 0.7)
    return 1e-3 * 10**log_ms * (telescope.CENTRE_MHZ / 1000) ** SCATTERING_INDEX


def _add_orbit(random: Generator, pulsar: Pulsar) -> Pulsar:
    orbit_days = draw_log_uniform(random, *ORBIT_DAYS)
    companion_suns, eccentricity = _draw_companion(random, pulsar.family, orbit_days)
    total_suns = PULSAR_MASS_SUNS + companion_suns
    # Kepler's third law, with masses and lengths in seconds.
    separation_s = (SUN_MASS_S * total_suns * (orbit_days * DAY_S / (2 * np.pi)) ** 2) ** (1 / 3)
    sine_of_inclination = math.sqrt(1 - random.random() ** 2)
    return replace(
        pulsar,
        orbit_days=orbit_days,
        companion_suns=companion_suns,
        axis_light_s=separation_s * companion_suns / total_suns * sine_of_inclination,
        eccentricity=eccentricity,
        periastron_deg=random.uniform(0, 360),
        periastron_mjd=FIRST_MJD - random.uniform(0, orbit_days),
    )


def _draw_companion(random: Generator, family: str, orbit_days: float) -> tuple[float, float]:
    """Return a companion's mass in solar masses, and the orbit's eccentricity."""
    circular = draw_log_uniform(random, 1e-6, 1e-3)
    if family != "millisecond":
        is_neutron_star = random.random() < 0.4
        if is_neutron_star:
            return random.normal(1.3, 0.08), random.uniform(0.06, 0.65)
        return random.uniform(0.5, 1.2), circular  # A massive white dwarf.
    if orbit_days < 1 and random.random() < 0.7:
        is_black_widow = random.random() < 0.6
        if is_black_widow:
            return random.uniform(0.01, 0.06), circular
        return random.uniform(0.15, 0.7), circular  # A redback.
    # A helium white dwarf is heavier in a wider orbit.
    return (0.2 + 0.06 * math.log10(orbit_days)) * random.normal(1, 0.08), circular


def _give_names(pulsars: list[Pulsar]) -> list[Pulsar]:
    """Give known pulsars J names, with letters where they share one, and number the new ones."""
    named: dict[str, Pulsar] = {}
    for number, pulsar in enumerate(pulsars):
        name = f"new{number:04d}"
        if pulsar.is_known:
            hours, minutes = divmod(int(pulsar.ra * 4), 60)
            degrees, arcminutes = divmod(int(abs(pulsar.dec) * 60), 60)
            sign = "-" if pulsar.dec < 0 else "+"
            stem = f"J{hours:02d}{minutes:02d}{sign}{degrees:02d}{arcminutes:02d}"
            letters = [*ascii_uppercase] if pulsar.population == "cluster" else ["", "A", "B"]
            name = next(stem + letter for letter in letters if stem + letter not in named)
        named[name] = replace(pulsar, name=name)
    return list(named.values())
