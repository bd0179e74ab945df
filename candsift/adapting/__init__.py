"""Teach the bundled model a survey's own RFI, and measure how many pulsars a model finds there.

Both need pulsars that lie in the survey's own noise and RFI, so we inject simulated ones. First,
`hosts.py` chooses real candidates to inject into, the hosts, and a period for each injection.
`background.py` removes a host's own signal from its fold, which leaves its noise and RFI.
`injection.py` adds a simulated pulsar to that background, searches the fold as the survey's
folding program would, and measures its features.

Adapting (`adapt.py`, which is the place to start reading) needs no labels, because nearly all of a
survey's candidates are not pulsars. `examples.py` puts the candidates and the injections in one
training set, and splits it for cross-validation. `committee.py` trains five classifiers to tell
the two apart. `corrections.py` uses them to lower the scores of candidates that are unlike any
injection, and keeps that correction only if it loses hardly any injections. Completeness
(`completeness.py`) is the fraction of the injections that a model calls pulsars, and
`completeness_report.py` writes it as a report.

Throughout, a candidate "passes" if its score is at or above the model's threshold.
"""
