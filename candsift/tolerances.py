"""Every tolerance that matching, grouping and flagging use, with its reason.

An error or a width in frequency is a share of that frequency, unless its name gives a unit.
"""

# What a candidate is like

# A pulse that keeps less of its height than this at DM 0 is clearly dispersed.
DISPERSED_RATIO = 0.75
# One that keeps more than this is no better at its own DM, to within the noise.
UNDISPERSED_RATIO = 0.93
# No known pulsar has a shorter period, or a lower DM.
FASTEST_PULSAR_S = 1.3e-3
LEAST_PULSAR_DM = 2.0
# Below these shares of the band or the time, a signal is narrow-band or comes in bursts.
NARROW_BAND_COVERAGE = 0.6
BURST_COVERAGE = 0.4
# Above this share of both, it is there throughout.
FULL_COVERAGE = 0.8
# A fold's own search lifts noise to the first S/N, and a survey's search to the second.
SEEN_SNR = 6.5
NOISE_SNR = 8.0
# Noise never comes near this.
BRIGHT_SNR = 20.0
# Where a pulse keeps less of its S/N against red noise, the baseline may be all that there is.
RED_WHITENESS = 0.65
# Most pulsars are narrower than the first, and most interference is wider than the second.
NARROW_DUTY_CYCLE = 0.1
WIDE_DUTY_CYCLE = 0.3
# Noise alone does not raise an S/N by this factor on a second look.
CLEAR_GAIN = 1.3
# Only the tightest orbits accelerate more, in m/s².
ODD_ACCELERATION = 100.0
# A fold's statistics are good to this factor, and jitter scatters a pulse by less than the next.
ODD_NOISE = 4.0
ODD_SCATTER = 10.0

# How well a candidate is measured

# A fold's best values are off by up to this many pulse widths, and as many again at WEAK_SNR.
BLUR_WIDTHS = 0.5
WEAK_SNR = 5.0
# Searches step by a bin or two, however narrow the pulse.
LEAST_BLUR_TURNS = 0.04
# Gaps in a signal let other frequencies fit it, as if the observation were shorter. Pulsars flicker
# by the first share, and no more than the second is taken off.
FLICKER_COVERAGE = 0.15
LEAST_COVERAGE = 0.5
# The Earth's speed about the barycentre, which a topocentric frequency is off by.
EARTH_V_OVER_C = 1.01e-4
# Candidates' frequencies spread over about this many factors of e.
LOG_FREQUENCY_RANGE = 7.0
# The beams of one pointing start within this of each other.
SAME_OBSERVATION_S = 30.0
# Side lobes pick up a bright pulsar this far off at L band, and at 135 MHz 8° off.
SIDE_LOBE_DEG = 3.0
SIDE_LOBE_MHZ = 1400.0
SIDE_LOBE_INDEX = 0.42
SIDE_LOBE_LIMITS_DEG = (1.0, 10.0)

# The test of whether two signals are the same

# However narrow its pulse, a fold's DM has a standard error of this fraction and this many pc/cm³.
FOLD_DM_FRACTION, FOLD_LEAST_DM_SIGMA = 5e-4, 0.03
# A DM that the second look has not fitted to a clear pulse is only good to this fraction.
ROUGH_FOLD_DM_FRACTION = 0.013
# With more peaks than this, each is about a bin wide, and the fitted error of the DM is too small.
MOST_RESOLVED_PEAKS = 5
# However wide the pulse, a signal near DM 0 is not a distant pulsar.
MOST_DM_SIGMA_FRACTION = 0.25
# The DMs of one signal usually differ by less than the first number of standard errors, seldom by
# more than the second, and never by more than the third.
USUAL_DM_SIGMAS, LIKE_DM_SIGMAS, MOST_DM_SIGMAS = 1.5, 3.0, 8.0
# A fold at a harmonic has a wider pulse or several, so its fitted DM strays a little further.
MOST_HARMONIC_DM_SIGMAS = 4.0
# Within a beam or so of the candidate, one pulsar is as near as another.
BEAM_DEG = 0.5
# Unless it is bright, a pulsar is seen outside the beam this much more seldom, and a harmonic of it
# more seldom still.
FAR_PENALTY, FAR_HARMONIC_PENALTY = 20.0, 400.0
# Bright means this many mJy at 400 MHz or 1.4 GHz, or this many times the other fold's S/N.
BRIGHT_S400, BRIGHT_S1400 = 100.0, 12.0
SIDE_LOBE_CONTRAST = 10.0
# A fold at a/b has b peaks, which few unrelated signals have. Without them it is in great doubt.
PEAKS_AS_EXPECTED = 0.05
PEAKS_PENALTY = 30.0
# A search finds the b-th harmonic and another, but not the fundamental, once in b times this.
UNSEEN_FUNDAMENTAL_PENALTY = 5.0
# Only a bright pulsar is found at a ratio a/b with a × b above this.
MOST_USUAL_COMPLEXITY = 128
# No fit counts as closer than this fraction of the fold's own error.
CLOSEST_FIT = 0.01
# The heaviest tight binaries have periods of 1.9 hours, and accelerate by nearly 700 m/s².
SHORTEST_HEAVY_ORBIT_S = 6700.0
MOST_ORBIT_ACCELERATION = 700.0
# In solar masses. Only wide orbits, which are slow, have a larger mass function.
MOST_MASS_FUNCTION = 1.0
# The fraction of pulsars that are in orbits, up to each period in seconds.
BINARY_FRACTIONS = ((0.03, 0.6), (0.3, 0.1), (float("inf"), 0.02))
# A match with a higher false-alarm probability is not even worth a mention.
POSSIBLE_FALSE_ALARM = 0.05

# Known pulsars. Calling a new pulsar known loses a discovery, so these probabilities are small.

KNOWN_FALSE_ALARM = 2e-3
# A pulsar that is alone in the beam at that DM is vouched for by those too.
KNOWN_ALONE_FALSE_ALARM = 0.02
# Every pulsar within reach has many harmonics, and most are too faint to show at any of them.
KNOWN_HARMONIC_FALSE_ALARM = 2e-4
# A probably known candidate is still listed by --new-only, so less is asked of it.
PROBABLE_FALSE_ALARM = 0.05
PROBABLE_HARMONIC_FALSE_ALARM = 1e-3
# Glitches, timing noise, and barycentring at the beam's position instead of the pulsar's.
KNOWN_LEAST_ERROR = 1.5e-5
# Glitches give back up to a few per cent of the slowing.
GLITCH_SHARE = 0.03
# A pulsar that has never been timed has only its discovery's period.
UNTIMED_ERROR = 1e-4
# A catalogue's errors are one sigma, and one that is larger than this would match anything.
CATALOG_SIGMAS = 3.0
MOST_CATALOG_ERROR = 1e-3
# Only 1% of known pulsars lose a larger fraction of their frequency each second. An F1 whose error
# is larger than this says nothing of the spin-down, and comes from a single fold.
FAST_SPIN_DOWN_PER_S = 2e-12
# A fold's acceleration shows an orbit at this many errors. Those of real isolated pulsars reach 3.
ORBIT_SIGMAS = 4.0
# From one side of its orbit to the other, no known pulsar's frequency changes by more.
WIDEST_ORBIT_SWING = 2.3e-3
# A period with no error is good to its last digit, and is taken to have two at least.
FEWEST_PERIOD_DIGITS = 2
# The Doppler shift of a binary whose orbit is not given, and the most that any has.
USUAL_ORBIT_V_OVER_C = 5e-4
MOST_ORBIT_V_OVER_C = 0.01
# Catalogue DMs come from other bands and years, and scattering biases ours. So they have at least
# these standard errors, as a fraction and in pc/cm³.
KNOWN_DM_FRACTION, KNOWN_LEAST_DM_SIGMA = 0.003, 0.1
# This is the fraction for a pulsar that has not been timed, if its DM is given with no error.
ROUGH_KNOWN_DM_FRACTION = 0.03
# A few catalogue DMs are far worse than they claim, which must not cost an obvious match its name.
LENIENT_KNOWN_DM_FRACTION = 0.015
# Two catalogue entries of one pulsar agree in DM to within this fraction and this many pc/cm³.
KNOWN_DM_SHARE = 0.08
KNOWN_LEAST_DM_ERROR = 0.3
# Pulsars of a DM within this share of an unnamed candidate's are listed beside it.
LIKE_DM_SHARE = 0.25

# Groups

# The highest probability that an unrelated signal of the same DM is taken for a harmonic. A likely
# pulsar must not be hidden in another's group, so it is allowed less.
GROUP_PULSAR_FALSE_ALARM = 1e-3
GROUP_FALSE_ALARM = 0.1
# However short the observation, two signals further than this from a ratio stay apart.
GROUP_MOST_PULSAR_ERROR = 2e-3
GROUP_MOST_ERROR = 1e-2
# A fold that drifts by more than this would not show the signal.
GROUP_MOST_DRIFT_TURNS = 1.0
# A harmonic's S/N² falls about as a × b. Ratios up to the second are tried for any bright signal.
SNR2_PER_COMPLEXITY = 4.0
SIMPLE_COMPLEXITY = 24.0
# In the fundamental's own beam it falls no faster than this allows, while a × the width is small.
FAINTEST_HARMONIC_SHARE = 0.2
RESOLVED_HARMONIC_TURNS = 0.4
# Slowing, and barycentring at different beams' positions.
BETWEEN_DAYS_ERROR = 2e-5
# In joined lists, rows of one signal may have DMs this far apart, beyond their errors. Within
# one observation, they may also differ by the last fraction.
GROUP_DM_SHARE = 0.04
GROUP_LEAST_DM_ERROR = 0.2
MOST_DM_SHARE = 0.5

# Sources. Joining one hides no row of a ranked list, so more is allowed than for a group.

SOURCE_FALSE_ALARM = 0.01
SOURCE_HARMONIC_FALSE_ALARM = 1e-3
# RFI lasts for hours, so only detections this many days apart are independent.
INDEPENDENT_DAYS = 0.5
# Another day confirms a source if the verdict is pulsar, or its match is this unlikely.
CONFIRMING_FALSE_ALARM = 1e-3
# Repeats raise a source's score no further than this, which leaves the clear pulsars on top.
MOST_RAISED_SCORE = 0.95

# Flags

# The model of the Galaxy's electrons is often this far short.
BEYOND_GALAXY = 1.25
# A grid holds its frequency to the first share nearly always, and mostly to the second.
MAINS_WANDER = 2e-3
MAINS_EXACT = 2e-4
# A slow candidate of a short observation would otherwise touch some line.
LINE_MOST_ERROR = 2e-3
# Topocentric and barycentric periods that differ by more than this are not of one signal.
MOST_DOPPLER = 0.01
# Three beams can share a pulsar that lies between them. Interference is in more, and has at least
# this share of its best S/N in the far ones, which lie beyond this quantile of distance.
MULTIBEAM_BEAMS = 4
MULTIBEAM_FLATNESS = 0.35
FAR_BEAM_QUANTILE = 0.7
# A ring of beams is equally far only to within this share.
RING_SHARE = 0.95
# A signal that is like a pulsar needs more against it, and must span the pointing.
MULTIBEAM_PULSAR_BEAMS = 5
MULTIBEAM_PULSAR_FLATNESS = 0.6
MULTIBEAM_PULSAR_SPAN = 0.7
# In the tightest tied arrays, a beam keeps this share of the S/N at its neighbour's centre. The far
# beams must have more than that explains, by this share of the best.
MOST_BEAM_OVERLAP = 0.9
MULTIBEAM_PULSAR_MARGIN = 0.3
# Interference that recurs is seen in this many other places at least.
RECURRING_WITNESSES = 2
# Zapping a frequency blinds a search to it. So a line must be unlikely by chance for one candidate,
# and this few false ones expected in the whole input.
RECURRING_CHANCE = 2e-4
RECURRING_FALSE_LINES = 0.1
# At a line's edge, the company on the outer side need only be this unlikely.
RECURRING_WEAKER_SIDE = 0.02
# How crowded a frequency is by chance is measured between these distances from it.
RECURRING_FLANKS = (0.005, 0.1)
# Recurring frequencies with less than this between them are one line, which has wandered.
RECURRING_GAP = 5e-4
