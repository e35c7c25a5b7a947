"""The entry point through which a saved bot's nodes and tasks reach rspn's registry."""

import databots

for name in databots.__all__:
    getattr(databots, name)
