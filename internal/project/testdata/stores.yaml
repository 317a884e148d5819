stores:
  a:
#! store "a": key is missing; add it, as in key: [id], or use kind: append for a store without one
  b: {kind: agregate}
#! store "b": kind "agregate" is not known; did you mean "aggregate"?
  c: {kind: append, key: id, version: v}
#! store "c": an append store keeps every record, so it has no key; remove key, or use kind: standard
#! store "c": version is for standard stores only; remove it, or use kind: standard
  d: {kind: aggregate, key: [], valid: [a, b]}
#! store "d": key needs at least one field, as in key: [id]
#! store "d": valid is for standard stores only; remove it, or use kind: standard
  e: {key: id, valid: a, version: v}
#! store "e": valid needs the fields with the first and the last day, as in valid: [valid_from, valid_to]
#! store "e": a store cannot have both version and valid; remove one of them
  f: {key: id, fields: {id: {type: text, from: x}}}
#! store "f": field "id": unknown key "from"; use one of: description, type
  g: *nowhere
#! store "g": there is no anchor &nowhere above this line; if *nowhere is text, put it in quotes
  h: {key: id, <<: text}
#! store "h": << needs a mapping, as in <<: *defaults
views:
  A: {sql: x}
#! view "A": the name is taken by store "a" at freshet.yaml:2; rename one of them
  neither: {}
#! view "neither": sql is missing; add it, as in sql: select …, or list stores under union
  both: {sql: x, union: a}
#! view "both": a view has either sql or union; remove one of them
  keyed: {sql: x, key: id}
#! view "keyed": key is for a union only; remove it
  none: {union: []}
#! view "none": union needs at least one store, as in union: [bookings, archive]
  split: {sql: select a, b, c from t, description: d}
#! view "split": inside {…} YAML splits the value of "sql" at its comma; put the value in quotes
