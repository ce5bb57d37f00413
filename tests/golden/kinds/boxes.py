from .. import Object


class Doubles(Object):
    def _describe(self):
        return "float64", 8 * self.get_size()


class Heavier(Object):
    def _check(self, other):
        if other.get_size() > self.get_size():
            raise ValueError("other is too heavy")
