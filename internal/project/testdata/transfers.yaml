transfers:
  web:
#! transfer "web": to is missing; add it, as in to: STORE
#! transfer "web": sql takes the place of rules; remove one of them
    from: [a, b]
#! transfer "web": from needs a single value
    sql: |
      select 1

      from package
    rules: {}
    filtr: x
#! transfer "web": unknown key "filtr"; did you mean "filter"?
    filter: !active or b
#! transfer "web": YAML reads a value that starts with ! as a tag; put it in quotes
  other:
    from: a
    to: b
    type: standrad
#! transfer "other": type "standrad" is not known; did you mean "standard"?
    lookups:
      fx: {store: rates, missing: skip}
#! transfer "other": lookup "fx": missing "skip" is not known; use one of: error, ignore
#! transfer "other": lookup "fx": key is missing; add it, as in key: {currency: currency}
    rules:
      a: {sum: x, max: x}
#! transfer "other": rule "a": give exactly one of overwrite, sum, min and max, as in {sum: amount}
      b: {sum: coalesce(x, 0)}
#! transfer "other": rule "b": inside {…} YAML splits the value of "sum" at its comma; put the value in quotes
      c: ""
#! transfer "other": rule "c": c is empty; give it a value or leave it out
      _seq: 1
#! transfer "other": rule "_seq": the name is reserved; choose another
    checks:
      a: {}
#! transfer "other": check "a": warn is missing; add it, as in warn: amount < 100000
      b:
#! transfer "other": check "b": b needs a single value
    errors: {max: -1}
#! transfer "other": max "-1" is not a whole number of at least 0
