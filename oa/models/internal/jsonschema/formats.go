package jsonschema

import (
	"sync"

	"github.com/scoria-ml/scoria/oa/models/internal/pattern"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// These formats tell a program how to show or store a value, and no validator checks them.
var descriptiveFormats = []string{"password", "binary", "path", "file-path", "directory-path", "float", "double", "int32", "int64"}

// Each format is the part of its standard that every common reader takes: there is no year 0 and no leap second, say.
const (
	leapYear = `(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)`
	date     = `(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|` + leapYear + `-02-29)`
	hours    = `([01]\d|2[0-3]):[0-5]\d`
	clock    = hours + `:[0-5]\d(\.\d{1,9})?(Z|[+-]` + hours + `)`

	amount       = `\d{1,5}`
	durationTime = `T(` + amount + `H(` + amount + `M(` + amount + `S)?)?|` + amount + `M(` + amount + `S)?|` + amount + `S)`
	durationDate = `(` + amount + `D|` + amount + `M(` + amount + `D)?|` + amount + `Y(` + amount + `M(` + amount + `D)?)?)`

	octet   = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4    = octet + `(\.` + octet + `){3}`
	hex     = `[0-9a-fA-F]`
	quartet = hex + `{1,4}`
	// Eight groups, or at most seven with one :: among them.
	ipv6 = `((` + quartet + `:){7}` + quartet + `|(?!(:*` + hex + `+:+){7}` + hex + `)(` + quartet + `(:` + quartet + `)*)?::(` + quartet + `(:` + quartet + `)*)?)`

	label   = `[A-Za-z0-9]+(-[A-Za-z0-9]+)*`
	topName = `[A-Za-z]{2,}`
	host    = `(` + label + `\.)*(?=[A-Za-z])` + label
	atom    = `[A-Za-z0-9_+'-]+`
	email   = atom + `(\.` + atom + `)*@(` + label + `\.)+` + topName

	uriCharacter = `([A-Za-z0-9._~!$&'()*+,;=:@-]|%` + hex + `{2})`
	uriRest      = `(/` + uriCharacter + `*)*(\?(` + uriCharacter + `|[/?])*)?(#(` + uriCharacter + `|[/?])*)?`
	port         = `(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`
	uri          = `(?!file:)[a-z][a-z0-9+-]{1,19}://(` + host + `|` + ipv4 + `)(:` + port + `)?` + uriRest + `|(mailto|urn|tel):` + uriCharacter + `+`

	sextet = `[A-Za-z0-9+/]`
	base64 = `(` + sextet + `{4})*(` + sextet + `[AQgw]==|` + sextet + `{2}[AEIMQUYcgkosw048]=)?`
)

func uuid(version, variant string) string {
	return hex + `{8}-` + hex + `{4}-` + version + hex + `{3}-` + variant + hex + `{3}-` + hex + `{12}`
}

// A name of this length keeps within the limits on each of its parts.
const mostNameLength = 63

var formats = sync.OnceValue(func() map[string]*pattern.Pattern {
	sources := map[string]string{
		"date": date, "time": clock, "date-time": date + "T" + clock,
		"duration": `P(` + durationDate + `(` + durationTime + `)?|` + durationTime + `|` + amount + `W)`,
		"ipv4":     ipv4, "ipv6": ipv6, "ipvanyaddress": ipv4 + "|" + ipv6, "hostname": host, "email": email,
		"uri": uri, "uri-reference": uri + `|(?!//)([A-Za-z0-9._~-]+)?` + uriRest,
		"uuid": uuid(hex, hex), "base64": base64, "byte": base64,
	}
	for _, version := range "1345678" {
		sources["uuid"+string(version)] = uuid(string(version), `[89abAB]`)
	}
	patterns := map[string]*pattern.Pattern{}
	for name, source := range sources {
		budget := work.Budget(mostSteps)
		patterns[name], _ = pattern.Parse("^("+source+")$", &budget) // a test has every one
	}
	patterns["hostname"].Most, patterns["email"].Most = mostNameLength, mostNameLength
	return patterns
})
