from math import prod

from .._support.objects import Object


class ShapeBase(Object):
    def _describe(self):
        return f"float{32 << self.type}", prod(self.dims) * (4 << self.type)
