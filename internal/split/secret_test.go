package split

import (
	"strings"
	"testing"
)

func TestCredentialsAreToldFromIDs(t *testing.T) {
	for secret, sources := range map[bool]string{
		true: "header:authorization header:X-Api-Key header:X-Auth-Key header:X-Client-Key header:X-Secret-Key header:Cookie " +
			"header:X-Access-Token query:key query:apiKey cookie:PHPSESSID cookie:connect.sid cookie:auth cookie:auth_v2",
		false: "header:X-Entity-Id header:X-Session-Id header:X-Tenant-Key header:X-Max-Tokens header:X-Auth-Request-User " +
			"query:design cookie:author_id cookie:uid body:token",
	} {
		for source := range strings.FieldsSeq(sources) {
			if Source(source).Secret() != secret {
				t.Errorf("%s: secret should be %t", source, secret)
			}
		}
	}
}
