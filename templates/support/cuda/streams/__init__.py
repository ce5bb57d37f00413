"""The choice of a call's stream, and its order with other streams and captures."""
