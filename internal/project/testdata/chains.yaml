alerts: {webhook: "ftp://example.com/hook"}
#! webhook "ftp://example.com/hook" is not a URL that starts with http:// or https://
daemons:
  first: {}
#! daemon "first": a daemon is known by its number, from 1 up
  2: {period: soon}
#! daemon "2": period "soon" is not a length of time like 30s, 5m, 1h or 7d
chains:
  empty: {}
#! chain "empty": steps is missing; add it, as in steps: [{transfer: NAME}]
  clock:
    schedule: "0 25 * * *"
#! chain "clock": schedule "0 25 * * *" is not a schedule like "0 22 * * *" (minute, hour, day, month, weekday) or "@every 15m": beginning of range (25) above maximum (23): "25"
    timezone: Mars/Olympus
#! chain "clock": timezone "Mars/Olympus" is not a time zone like UTC or Europe/Berlin
    steps: [{command: [x]}]
  never:
    schedule: "0 0 30 2 *"
#! chain "never": schedule "0 0 30 2 *" never comes
    steps: [{command: [x]}]
  steps:
    steps:
      - {when: failure, command: [x]}
#! chain "steps": step "command" runs when a step before it has failed, and there is none
      - {id: a}
#! chain "steps": step "2": it does nothing; give it one of activate, assert, chain, close_request, command, delete, export, load, retry_errors, start_realtime, stop_realtime, transfer, undo_previous, webhook
      - {id: a, load: x, transfer: y}
#! chain "steps": step "3": it has both load and transfer; make each a step of its own
#! chain "steps": two steps have the id "a"; rename one of them
      - {command: ./publish.sh out.csv}
#! chain "steps": step "4": command needs a list with the program and each argument, as in [./publish.sh, out.csv]; no shell reads it
      - {tranfer: x}
#! chain "steps": step "5": unknown key "tranfer"; did you mean "transfer"?
      - {delete: {store: s}}
#! chain "steps": step "6": where is missing; add it, as in where: CONDITION
      - {webhook: {url: "http://localhost/", headers: {"a b": c}}}
#! chain "steps": step "7": header "a b" has characters that HTTP does not allow
      - {command: [x], after: [nobody]}
#! chain "steps": step "command-3": after names "nobody", which is not the id of a step; use one of: command, a, a, command-2, step, delete-s, webhook, command-3
  circle:
    steps:
      - {id: a, command: [x], after: [b]}
#! chain "circle": step "a" comes after itself, so it could never start; a step without after follows the one above
      - {id: b, command: [x]}
