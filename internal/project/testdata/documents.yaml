views:
---
stores:
#! a second YAML document starts here; remove the --- above it
