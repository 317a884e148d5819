# Records arrive at a source, and a transfer moves them into a store, which you query with SQL.
# After a change, "freshet check" lists whatever is wrong.

sources:
  web:
    push: {}
    fields:
      id: bigint
      agency: text
      amount: decimal(12,2)

stores:
  bookings:
    key: [id]

transfers:
  web: {from: web, to: bookings}
