"""Names that break a page, a table or a terminal unless they are escaped."""

import json

NAMES = ["</script>", '"', "[red]", "a_b%", "x\\N", "&lt;", "a|b", "]]>"]
HOSTILE = "".join(f"`L{n}`:\n`{n}` = `{n}` + 1\n" for n in (json.dumps(name)[1:-1] for name in NAMES))
