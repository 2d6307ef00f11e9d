"""Record the operations of a torch function once, and replay them with no Python in between.

On a small network, torch spends most of its time in getting to each operation. A tape has the same
operations, forward and backward, as a table of instructions for a few numba loops. Recording takes
milliseconds and needs no C++ compiler, and the function remains the only definition of what is computed.
A tape is checked against that function now and then, and dropped if the two differ.
"""
