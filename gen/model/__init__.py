"""The API that the passes decide on and the templates write out. It is frozen, and has no code.

types         what a value is, in memory and in a call
expressions   trees over a function's parameters
kinds         how an argument is made, one class for each kind of parameter
results       how a result is read, and what else follows a call
functions     a function, made of those three
classes       the classes of handles
cxx           the members of C++ classes
library       all of one library
"""
