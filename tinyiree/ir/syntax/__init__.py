"""The steps between text and IR, in the order in which parser.py takes them.

reader.py         text -> records of what is written (records.py), by grammar.lark and actions.py
resolver.py       records -> functions of the IR. For each op, it calls on these:
  dialects.py       a name -> one of our ops, or the reason to refuse it
  pretty.py         a pretty form -> the generic form
  types.py          the text of a type -> a type
  attributes.py     attributes, however they are spelled -> flat, plain Python
  literals.py       the text of a constant -> an array
  translations.py   an op of math, arith, util or check -> our ops. So do broadcasts.py,
                    collectives.py and custom_calls.py for theirs

spelling.py is the way back, for printer.py. outline.py finds the functions in a faulty text.
"""
