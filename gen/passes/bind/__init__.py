"""Binds one C function: from its parameters' roles to their kinds.

choose      picks the way to bind each parameter
inputs      values, records, sequences and callbacks
buffers     memory, and numbers behind a pointer
outputs     what C writes, and attributes
relations   what keeps what alive
result      the C function's own result
order       which stream the call runs on
volatile    whether the C module may skip checks that have passed
guards      where a pattern's guess is not to be trusted
"""
