"""Ahead-of-time compilation, to files that run without Python. `docs/deploying.md` shows them.

    loop nests --kernels.py--> LLVM IR --objects.py--> object files --+
    task graphs --graphs.py--> C -------------------------------------+--building.py--> zig

`model.py` lays out the memory. A folder for each kind of target adds the interface that its callers
see, and links. `tinyiree/exporting.py` has the table of those targets.
"""
