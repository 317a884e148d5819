package format

import (
	"fmt"
	"strings"
	"testing"
)

const maskedSource = `key: mail, ` +
	`mask: {mail: hash, account: hash, pin: redact, card: drop, cards.number: hash, note.secret: drop, token: redact}, ` +
	`fields: {mail: {type: text, from: user.mail}, account: {type: text, alpha: 6}, pin: text, card: bigint, note: text}`

func TestMasks(t *testing.T) {
	l := layoutOf(t, maskedSource)
	for _, c := range []struct {
		name, members string
		want          values
	}{
		{"declared", `"account":4711,"pin":"1234","card":"x"`, values{"account": hashOf("004711"), "pin": "***"}},
		{"null stays null", `"account":null,"pin":null,"token":null`, values{"_rest": `{"token":null}`}},
		{"what looks hashed is hashed", `"account":"` + hashOf("a") + `"`, values{"account": hashOf(hashOf("a"))}},
		{"undeclared", `"Token":{"a":1},"cards":[ {"NUMBER":"1","kind":"v"}, [{"number":2}], 3 ]`, values{
			"_rest": `{"Token":"***","cards":[{"NUMBER":"` + hashOf("1") + `","kind":"v"},` +
				`[{"number":"` + hashOf("2") + `"}],3]}`,
		}},
		{"inside a bad value", `"note":{"secret":1,"a":2}`,
			values{}.bad("note", `{"a":2}`, `"{\"a\":2}" `+errContainer.Error(), `{"note":{"a":2}}`)},
		{"a bad value itself", `"pin":{"a":1}`,
			values{}.bad("pin", `["***"]`, `"[\"***\"]" `+errContainer.Error(), `{"pin":["***"]}`)},
		{"old key", `"_old_key":{"mail":"b"}`, values{"old mail": hashOf("b")}},
		{"old key from the record", `"_old_key":{}`, values{"old mail": hashOf("a")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.want["mail"] = hashOf("a")
			checkRow(t, l, decodeOne(t, l, `{"user":{"mail":"a"},`+c.members+`}`), c.want)
		})
	}
}

func TestMaskedValuesNeverShow(t *testing.T) {
	l := layoutOf(t, maskedSource)
	places := []string{
		`"user":{"mail":@}`, `"USER.Mail":@`, `"user":[{"mail":@}]`, `"account":@`, `"pin":@,"PIN":@`, `"card":@`,
		`"card":@,"card":@`, `"c\u0061rd":@`, `"card.part":@`, `"cards":{"number":@}`, `"cards":[[{"number":@}]]`,
		`"cards.number":@`, `"note":[{"secret":@}]`, `"note":"a","note":{"secret":@}`, `"token":@`,
		`"_old_key":{"mail":@}`, `"_old_key":{"user":{"mail":@},"card":@}`, `"_old_key.mail":@`, `"_old_key":[@]`,
	}
	secrets := []string{
		`"TOPSECRET"`, `"TOPSECRET\u0000"`, `"TOPSECRET\ud800"`, `["TOPSECRET"]`, `{"TOPSECRET":"TOPSECRET"}`,
		`TOPSECRET`, `"TOPSECRET`, "\"TOPSECRET\xff\"",
	}
	for _, place := range places {
		for _, secret := range secrets {
			for _, mode := range []string{"after", "bad"} {
				body := `{` + strings.ReplaceAll(place, "@", secret) + `,"_mode":"` + mode + `"}`
				decoded, err := l.DecodeJSON([]byte(body))
				seen := fmt.Sprint(err, decoded.Undeclared)
				for _, part := range decoded.Parts {
					seen += fmt.Sprint(part.Batch().Row(0))
				}
				if strings.Contains(seen, "SECRET") || strings.Contains(seen, "'T'") {
					t.Errorf("%s gives %s", body, seen)
				}
			}
		}
	}
}
