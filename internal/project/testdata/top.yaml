warehouse: mysql://db
#! warehouse has to be a URL that starts with postgres://; leave it out to use the embedded engine
timezone: Mars/Base
#! timezone "Mars/Base" is not a time zone like UTC or Europe/Berlin
memory: 100MB
#! memory "100MB" is too small; give at least 256MB
memory: 1GB
#! "memory" is already given on line 5; remove or rename one of them
include: missing.yaml
#! include "missing.yaml" names no file; paths start at the project's folder
description: costs ${5
#! description has a ${ that does not start a ${NAME}; for the two characters themselves write $${
limits:
  body: 1,5GB
#! body "1,5GB" is not a size like 4GB or 512MiB
  record: 2GB
#! record "2GB" is too large; give at most 1GB
  nesting: 0
#! nesting "0" is not a whole number from 1 to 5000
  query_time: 60
#! query_time "60" is not a length of time like 30s, 5m, 1h or 7d
  query_rows: ${NOT_SET}
#! ${NOT_SET} is not set; set it in the environment or in .env
  fields: 1
store: {}
#! unknown key "store"; did you mean "stores"?
views: [a]
#! views needs entries of the form name: value
sources:
  wide: {push: {}, fields: {a: text, b: text}}
#! source "wide": it has 2 fields, and the limit is 1; raise limits.fields
