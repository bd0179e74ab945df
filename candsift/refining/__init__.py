"""The second look: clean a fold of RFI, and search its period, period derivative and DM again.

docs/second-look.md gives the method and the formulas. These words are used throughout:

- A cell is the profile of one sub-integration of one sub-band, and the cube is all the cells.
- The spin is the pulsar's frequency together with its derivatives.
- A solution is a spin and a DM.
- The folded solution is the one at which the data were folded. The stored solution is the best
  one that the file gives, which differs from it if the folding program searched.
- A look is the fold at the best solution that we can find, either with cleaning or without.

Read the modules in this order:

1. `looks` makes a candidate's looks, with the help of the others.
2. `cleaning` weights the cells, and takes RFI out of them.
3. `best_fold` finds the best solution, by calling `search` and then `timing`.
4. `folding` sums the cells at any solution.
5. `search` tries a grid of solutions.
6. `timing` improves on the best of those with a fit to the pulse's arrival times.

Functions that are marked `@kernel` or `@step` are compiled by numba. They are written as plain
loops, because numba compiles those fastest. `candsift.compiling` explains the marks, and `uintp`.
"""
