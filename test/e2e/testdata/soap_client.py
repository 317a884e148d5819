"""Pushes to the service that a WSDL describes, knowing nothing else about it. Arguments: the WSDL's URL and a token."""
import datetime
import sys
from decimal import Decimal

import requests
import zeep

session = requests.Session()
session.auth, session.trust_env = ("anyone", sys.argv[2]), False
client = zeep.Client(sys.argv[1], transport=zeep.Transport(session=session))
items = [
    {
        "id": 9007199254740993, "note": "<b> & \"ä\" ]]>\r\n", "amount": Decimal("1250.05"), "day": datetime.date(9999, 12, 31),
        "at": datetime.datetime(2026, 1, 1, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=1))),
        "clock": datetime.time(23, 59, 1), "paid": False, "ratio": 0.1, "raw": b"\x00\x01", "doc": '{"a":1}', "_-BIC_-ZONE": "z",
        "a_--20_--3Cb_--3E": "odd", "card": "4111-1111",
    },
    {"id": 2, "note": zeep.xsd.Nil},
    {"id": 3, "amount": Decimal("1.005"), "card": "4111-1111"},
    {"id": 4},
    {"id": 4, "_mode": "delete"},
]
session.headers["Idempotency-Key"] = "<k>"
for _ in range(2):
    answer = client.service.Push(DATASOURCE="ZWEB", DATA={"item": items})
    print(answer.REQUEST, answer.RECORDS, answer.INVALID, answer.DUPLICATE)
try:
    client.service.Push(DATA={"item": items[:1]})
except zeep.exceptions.Fault as fault:
    print(fault.code, fault.message)
