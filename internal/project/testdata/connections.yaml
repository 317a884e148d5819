connections:
  half: {url: "https://erp/srv", user: a}
#! connection "half": user and password go together; add the other, as in password: ${SAP_PASSWORD}
  twice: {url: "https://a:b@erp/srv", user: a, password: b}
#! connection "twice": it has a user both in its url and as user; keep one
  both: {url: "https://a:b@erp/srv", oauth: {token_url: "https://erp/token", client_id: a, client_secret: b}}
#! connection "both": it has both a user and oauth; keep one
  token: {url: "https://erp/srv", oauth: {token_url: erp, client_id: a, client_secret: b}}
#! connection "token": token_url has to be a URL that starts with https://
  plain: {url: "http://erp/srv", ca_file: ca.pem}
#! connection "plain": certificates need a url that starts with https://
  key: {url: "https://erp/srv", key_file: key.pem}
#! connection "key": key_file is the key of a certificate; add cert_file
  slash: {url: "https://a:b/c@erp/srv"}
#! connection "slash": url cannot be read; write a password's special characters as %XX, or give it as password
  database: {url: "sqlite:shop.db", client: "100"}
#! connection "database": client is for a service, whose url starts with https://; a database has its settings in its url
