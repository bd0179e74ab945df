"""Teach the bundled model a survey's own RFI, and measure how many pulsars a model finds there.

The bundled model is the one that comes with candsift. A candidate "passes" if its score is at or
above the model's threshold.

Both tasks need pulsars that lie in the survey's own noise and RFI. So we add simulated pulsars to
the folds of real candidates. Each such pulsar is an "injection", and the real candidate is its
"host". Three modules make them:

- `hosts` chooses the hosts, and a period for each injection.
- `background` removes a host's own signal from its fold, which leaves its noise and RFI.
- `injection` adds a simulated pulsar to that background, searches the fold as the survey's folding
  program would, and measures its features.

Adapting needs no labels, because nearly all of a survey's candidates are not pulsars. Start
reading at `adapt`, which uses three more modules:

- `examples` puts the survey's candidates and the injections in one training set.
- `committee` trains five classifiers to tell the two apart, each on a different part of that set.
- `corrections` uses them to lower the scores of candidates that are unlike any injection. It keeps
  that correction only if nearly all the injections that passed before still pass.

`completeness` measures the fraction of the injections that pass, and `completeness_report` writes
the report of that.
"""
