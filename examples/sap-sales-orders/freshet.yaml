# Sales order items from SAP, each with the region that its customer had on the day of the order.
# Put the two URLs, the user and the password into .env, and run "freshet check".

connections:
  sales:
    url: ${SALES_URL} # https://HOST/sap/opu/odata/sap/ZSALES_SRV
    client: "100"
    user: ${SAP_USER}
    password: ${SAP_PASSWORD}
  partners:
    url: ${PARTNERS_URL}
    client: "100"
    user: ${SAP_USER}
    password: ${SAP_PASSWORD}

sources:
  erp_items:
    odp: {connection: sales, entity_set: EntityOf2LIS_11_VAITM, every: 15s}
    key: [sales_order, item] # the key in the metadata may list every field
    negated: [net_value]
    fields:
      sales_order: {type: text, from: VBELN}
      item: {type: integer, from: POSNR}
      customer: {type: text, from: KUNNR, alpha: 10}
      ordered_on: {type: date, from: ERDAT}
      net_value: {type: "decimal(15,2)", from: NETWR}
      currency: {type: text, from: WAERK}
  erp_customers:
    odp: {connection: partners, entity_set: AttrOfZCUSTOMER_ATTR, every: 1m}
    key: [customer, valid_to]
    fields:
      customer: {type: text, from: KUNNR, alpha: 10}
      valid_from: {type: date, from: DATEFROM}
      valid_to: {type: date, from: DATETO}
      region: {type: text, from: REGIO}

stores:
  customers:
    key: [customer]
    valid: [valid_from, valid_to] # a new interval trims or splits those that it overlaps
  items:
    key: [sales_order, item]
  revenue:
    kind: aggregate
    key: [region, currency]

transfers:
  customers: {from: erp_customers, to: customers}
  items:
    from: erp_items
    to: items
    lookups: # an item whose customer has yet to arrive waits on the error stack, and is retried by itself
      sold_to: {store: customers, key: {customer: customer}, at: ordered_on}
    rules:
      region: sold_to.region
  revenue:
    from: items
    to: revenue
    rules:
      items: {sum: "1"}
      net_value: {sum: net_value}
