"""What lets a result display itself in Jupyter."""


class Displayed:
    __slots__ = ()

    def _repr_html_(self) -> str:
        from alloc.render.notebook import notebook_html

        return notebook_html(self)
