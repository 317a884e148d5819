sources:
  1st: {push: {}}
#! source "1st": a name starts with a letter, and goes on with letters, digits, _ or -
  Package: {push: {}}
#! source "Package": the name is reserved for the records that a transfer's SQL reads; choose another
  a234567890123456789012345678901234567890123456789012345678901234: {push: {}}
#! source "a234567890123456789012345678901234567890123456789012345678901234": the name is longer than 63 bytes; shorten it
  empty:
#! source "empty": its kind is missing; add push: {}, files: {path: "inbox/*.csv"}, cdc, poll or odp
  split: {push: {}, fields: {a: decimal(12,2), b: {type: decimal(5, 1), required: true}}}
#! source "split": field "a": inside {…} YAML splits the value of "a" at its comma; put the value in quotes
#! source "split": field "b": inside {…} YAML splits the value of "type" at its comma; put the value in quotes
  web:
    push: {port: 1}
#! source "web": unknown key "port"
    partial: yes
#! source "web": partial "yes" is not true or false
    key:
      - idd
#! source "web": key names "idd", which is not among the fields; did you mean "id"?
      - rate
#! source "web": key field "rate" is double, whose values do not compare exactly; use text, an integer or a decimal
      - id
      - ID
#! source "web": key has "ID" twice; remove one
    negated: [name, typo]
#! source "web": negated field "name" is text; only numbers can be negated
    mode_field: m
    fields:
      id: text
      Id: text
#! source "web": field "Id": the name differs only in case from "id" on line 30; rename one of them
      rate: double
      name: {type: text, required: true}
      doc: json
      city: {type: text, from: home.city}
      typo: integr
#! source "web": field "typo": "integr" is not a type; did you mean "integer"?
      _Mode: text
#! source "web": field "_Mode": the name is reserved; choose another
      __x: text
#! source "web": field "__x": the name is reserved; choose another
      "a\tb": text
#! source "web": field "a\tb": a name cannot be empty or contain control characters
      untyped:
#! source "web": field "untyped": type is missing; add it, as in type: text
      padded: {type: integer, alpha: 3}
#! source "web": field "padded": alpha pads text, and this field is integer; make it text or remove alpha
      day: {type: date, format: MM.YYYY}
#! source "web": field "day": format "MM.YYYY" needs year, month and day, as in DD.MM.YYYY
    mask:
      id: redact
#! source "web": mask "id": redact would make all values of key field "id" the same; use hash
      name: drop
#! source "web": mask "name": field "name" is required, so every record would fail once it is dropped; remove required
      day: hash
#! source "web": mask "day": hash gives text, and field "day" is date; make it text or use drop
      doc.secret: drop
#! source "web": mask "doc.secret": json field "doc" would keep the masked value; declare the parts that you need as fields instead
      home: drop
#! source "web": mask "home": field "city" is read from inside the masked value; mask its parts one by one
      city: hash
      home.city: drop
#! source "web": mask "home.city": another mask is for the same value; remove one of them
      m: drop
#! source "web": mask "m": it would hide the record's mode; remove the mask
      other: hide
#! source "web": mask "other": other "hide" is not known; use one of: drop, redact, hash
  both: {push: {}, files: {}}
#! source "both": it has both push and files; keep one, since freshet load also takes files for a push source
  inbox:
    files:
      path: "inbox/[a.csv"
#! source "inbox": path "inbox/[a.csv" is not a pattern like inbox/*.csv
      delimiter: ";;"
#! source "inbox": delimiter ";;" is not one character other than a quote or a line break; write a tab as tab
      decimal: ";"
#! source "inbox": decimal ";" is not "." or ","
      encoding: klingon
#! source "inbox": encoding "klingon" is not an encoding like windows-1252, iso-8859-15 or shift_jis
      if_empty: fial
#! source "inbox": if_empty "fial" is not known; did you mean "fail"?
