"""From clouds to streams: every choice and search. `encoding.encode` is the way in."""
