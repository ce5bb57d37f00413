from ._functions import _package as shelves


def of_size(count):
    return shelves.Shelf(count=count)
