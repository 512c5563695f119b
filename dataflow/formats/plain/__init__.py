"""The plain JSON form: uses, definitions, clobbers and successors, as any compiler can print them."""
