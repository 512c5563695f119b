"""What lets a lesson display itself in Jupyter."""


class Displayed:
    def _repr_html_(self) -> str:
        from alloc.render.notebook import notebook_html

        return notebook_html(self)
