from .. import Object


class Doubles(Object):
    def _describe(self):
        return "float64", 8 * self.get_size()
