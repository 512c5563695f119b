"""Programs with `if` and `while`, as courses print them: WHILE, TIP, and the C and Java of slides."""
