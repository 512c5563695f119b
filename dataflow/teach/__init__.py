"""Why a fact holds, the meet over all paths, random programs and exercises."""
