"""Tells the author of a pass what went wrong, at which line, and what to mend.

Nothing here is needed to understand the compiler, and the built-in passes run without it.

- `watching.py` calls a user's function, and notes the line at which it returned or raised.
- `rules.py` checks what a rule returns, and `arguments.py` and `spelling.py` what it passes on.
- `mends.py` knows what the exceptions that beginners meet most often mean in a pass.
- `oversights.py` warns of slips that raise nothing, and leave a pass without effect.
"""
