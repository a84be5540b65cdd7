package mask_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"

	"porta/internal/mask"
	"porta/test/property"
)

func whole(known *mask.Known, text string) string { return known.Excerpt(text, len(text)) }

func expect(t *testing.T, known *mask.Known, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := whole(known, text); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

// The keys are in pieces, so that no scanner takes this file for a leak.
const (
	githubToken = "ghp_" + "x7Kq2mV9pL4wN8rT1zB6cY3hJ5dF0sG2aE9u"
	awsKey      = "AKIA" + "QWERTYUIOPASDFGH"
	privateKey  = "-----BEGIN " + "PRIVATE KEY-----\nabc\ndef"
)

func TestPatterns(t *testing.T) {
	expect(t, nil, map[string]string{
		"Hi, my name is Quillon Varbeck and it is down": "Hi, my name is [name] and it is down",
		"my name is quillon varbeck and it is down":     "my name is [name] and it is down",
		"Please ask Mrs. Varbeck, or John.":             "Please ask Mrs. [name], or [name].",
		"it was sent by Quillon T. O'Varbeck today":     "it was sent by [name] today",
		"Meu nome é João da Silva, obrigado":            "Meu nome é [name], obrigado",
		"fale com maria souza amanhã":                   "fale com [name] amanhã",
		"titular JOSÉ DOS SANTOS":                       "titular [name]",
		`{"firstName":"Quillon","name":"report.pdf"}`:   `{"firstName":"[name]","name":"report.pdf"}`,

		"I live at 9 Oak Lane, Apt. 4, Springfield, IL 62704. Thanks": "I live at [address]. Thanks",
		"send it to 221b baker street please":                         "send it to [address] please",
		"Moro na Rua das Flores, 123, apto 45, Centro":                "Moro na [address]",
		"fica na av. paulista 1000 e fecha cedo":                      "fica na [address] e fecha cedo",
		"to Lindenstraße 12 or P.O. Box 7":                            "to [address] or [address]",
		`{"address":"behind the old mill"}`:                           `{"address":"[address]"}`,

		"write to first.last+tag@mail.example.com.": "write to [email].",
		"?to=a%40example.com&x=1":                   "?to=[email]&x=1",

		"+55 (11) 91234-5678 ou (21) 2345-6789": "[phone] ou [phone]",
		"on 202-555-0143x12 or 2025550143":      "on [phone] or [phone]",
		`{"phone":5550143}`:                     `{"phone":[phone]}`,

		"pay with 4111 1111 1111 1111 12/29":     "pay with [card] 12/29",
		"mistyped 4111-1111-1111-1112":           "mistyped [card]",
		"to GB82 WEST 1234 5698 7654 32 now":     "to [bank] now",
		"agência 1234 conta 56789-0":             "agência [bank] conta [bank]",
		"account number 12345678":                "account number [bank]",
		"cpf529.982.247-25, 378282246310005amex": "[cpf], [card]",
		"4111\r\n1111\r\n1111\r\n1111 ok":        "[card] ok",
		"529.982.247-25, cpf52998224725":         "[cpf], [cpf]",
		"11.222.333/0001-81, 12.ABC.345/01DE-35": "[cnpj], [cnpj]",

		"use " + githubToken + " now":                "use [secret] now",
		"as porta_agent_" + strings.Repeat("QW", 13): "as [secret]",
		"as sk-proj-" + strings.Repeat("qw1e", 8):    "as [secret]",
		"seed " + strings.Repeat("QW2E", 8):          "seed [secret]",
		"with " + awsKey:                             "with [secret]",
		"here " + privateKey:                         "here [secret]",
		"my password is hunter2, ok":                 "my password is [secret], ok",
		`{"api_key":"a \"b\" c","n":1}`:              `{"api_key":"[secret]","n":1}`,
		"postgres://app:pw@localhost/orders":         "postgres://[secret]@localhost/orders",
	})
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		`{"router_id":"R-2","account":"1234567890","cents":1500,"at":1798761600}`,
		"the rule `router.account == caller.account` does not hold",
		"the rule `args.to.endsWith('@example.com')` does not hold",
		"Please reboot the router. It has been down since 2027-01-01 10:30, or 31/12/2026.",
		"Bom dia, o roteador não funciona desde 2019-2020 e custa R$ 1.234.567,89",
		"GET https://registry.example.com/left-pad@1.3.0 from 192.168.100.200",
		"request 123e4567-e89b-12d3-a456-426614174001, invoice INV-2027-001234",
		"SHA-256 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
		"the token is missing; I tried 3 times on the way",
		`C:\temp 100% \u12 \`,
	} {
		expect(t, nil, map[string]string{text: text})
	}
}

func TestKnownValues(t *testing.T) {
	cases := map[string]string{
		"xZOËŁUKASIK-ÑU":                  "[personal]",
		"zoe  łukasik nu here":            "[personal] here",
		"zoe\u0308\u200b łukasik_nu":      "[personal]",
		`"zo\u00eb\n\\u0141ukasik ñu"`:    `"[personal]"`,
		"only łukasik":                    "only [personal]",
		"at the old mill, by the old oak": "at [personal], by the old oak",
		"sent to the old m… and so":       "sent to [personal]… and so",
		"wu and wuhan, wu2":               "[personal] and wuhan, [personal]",
		"我是李明。":                           "[personal]。",
	}
	expect(t, mask.Know("Zoë Łukasik-Ñu", "The Old Mill", "Wu", "李明", "", " - "), cases)
	for text := range cases {
		if strings.Contains(whole(nil, text), "[personal]") {
			t.Errorf("control: %s", text)
		}
	}
}

func TestFactsAreMaskedButNotTheirIdentifiers(t *testing.T) {
	conversation := mask.Know()
	const text = "R-2 of acme is online for A-2 at upper barn, says quillon on 98765432"
	expect(t, conversation, map[string]string{text: text})
	call := conversation.Learn(map[string]any{"router": map[string]any{
		"id": "R-2", "account": "acme", "status": "online", "owner": "A-2", "site": "Upper Barn",
		"contacts": []any{map[string]any{"name": "Quillon Varbeck", "line": int64(98765432)}},
	}})
	for _, known := range []*mask.Known{call, conversation} {
		expect(t, known, map[string]string{text: "R-2 of acme is online for A-2 at [personal], says [personal] on [personal]"})
	}
}

func escapeAll(text string) (escaped string) {
	for _, unit := range utf16.Encode([]rune(text)) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

func TestNothingOfAKnownValueSurvivesAnySpellingOrCut(t *testing.T) {
	const letters = "qxzéßж𝒳"
	spellings := []func(string) string{
		strings.ToUpper, strings.ToLower, escapeAll, url.PathEscape,
		func(s string) string { return strings.Trim(strconv.Quote(escapeAll(s)), `"`) },
	}
	property.Check(t, 100, func(t *rapid.T) {
		value := rapid.StringMatching(`[`+letters+`]{1,40}( [`+letters+`]{1,40}){0,5}`).Draw(t, "value")
		text := "1 " + spellings[rapid.IntRange(0, len(spellings)-1).Draw(t, "spelling")](value) + " 2"
		got := mask.Know(value).Excerpt(text, rapid.IntRange(0, len(text)).Draw(t, "cut"))
		for _, allowed := range []string{"[personal]", "[name]", "[secret]", "…", "1", "2", " "} {
			got = strings.ReplaceAll(got, allowed, "")
		}
		if got != "" {
			t.Fatalf("%q is left of %q", got, text)
		}
	})
}

// withCheckDigits appends two digits by the weights that Receita Federal publishes.
func withCheckDigits(base string, weights ...int) string {
	for _, weights := range [][]int{weights[1:], weights} {
		sum := 0
		for i, weight := range weights {
			sum += int(base[i]-'0') * weight
		}
		if sum%11 < 2 {
			base += "0"
		} else {
			base += strconv.Itoa(11 - sum%11)
		}
	}
	return base
}

func withLuhn(base string) string {
	sum := 0
	for i := range base {
		digit := int(base[len(base)-1-i] - '0')
		sum += []int{[]int{0, 2, 4, 6, 8, 1, 3, 5, 7, 9}[digit], digit}[i%2]
	}
	return base + strconv.Itoa((10-sum%10)%10)
}

func asIBAN(country, account string) string {
	var digits []byte
	for _, r := range account + country + "00" {
		value, _ := strconv.ParseInt(string(r), 36, 0)
		digits = strconv.AppendInt(digits, value, 10)
	}
	n, _ := new(big.Int).SetString(string(digits), 10)
	return fmt.Sprintf("%s%02d%s", country, 98-n.Mod(n, big.NewInt(97)).Int64(), account)
}

// laidOut fills each # of a layout with a character of number.
func laidOut(number, layout string) (text string) {
	for _, r := range layout {
		if number == "" {
			break
		}
		if r == '#' {
			r, number = rune(number[0]), number[1:]
		}
		text += string(r)
	}
	return text + number
}

func TestEveryNumberWithAValidChecksumIsMaskedWhereverItIsCut(t *testing.T) {
	property.Check(t, 100, func(t *rapid.T) {
		draw := func(pattern string) string { return rapid.StringMatching(pattern).Draw(t, pattern) }
		for _, c := range [][2]string{
			{withCheckDigits(draw(`\d{9}`), 11, 10, 9, 8, 7, 6, 5, 4, 3, 2), "###.###.###-##"},
			{withCheckDigits(draw(`\d{12}`), 6, 5, 4, 3, 2, 9, 8, 7, 6, 5, 4, 3, 2), "##.###.###/####-##"},
			{withCheckDigits(draw(`[0-9A-Z]{12}`), 6, 5, 4, 3, 2, 9, 8, 7, 6, 5, 4, 3, 2), "##.###.###/####-##"},
			{withLuhn(draw(`[2-6]\d{10,17}`)), "#### #### #### #### ###"},
			{asIBAN(draw(`[A-Z]{2}`), draw(`[0-9A-Z]{11,30}`)), strings.Repeat("#### ", 9)},
		} {
			for _, number := range []string{c[0], laidOut(c[0], c[1]), strings.ToLower(c[0])} {
				const key = `{"id":"`
				text := key + number + `"}`
				got := mask.Excerpt(text, rapid.IntRange(len(key)+1, len(text)).Draw(t, "cut"))
				if rest := strings.TrimRight(strings.TrimPrefix(got, key), `"}…`); rest[0] != '[' || strings.Index(rest, "]") != len(rest)-1 {
					t.Fatalf("%s became %s", text, got)
				}
			}
		}
	})
}

func TestAnyTextGivesOrderedSpansAndValidText(t *testing.T) {
	pieces := rapid.SampledFrom(append(strings.Fields(
		`Rua Street Apt box po da Mr name is password key : = " ' \ \u00e9 \ud83d % %C3%A9 @ . , - / + ( ) 1 4111 x A é Ⅷ ﬁ … :// John Silva userID -----BEGIN`),
		" ", " ", " ", "\n", "\u0301", "\u200b", "\u00a0", "\uff9e"))
	known := mask.Know("John Silva", "é")
	property.Check(t, 100, func(t *rapid.T) {
		for range 20 {
			text, end := strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "pieces"), ""), 0
			for _, span := range known.Find(text) {
				if span.Start < end || span.End < span.Start || span.End > len(text) {
					t.Fatalf("%q: %v", text, span)
				}
				end = span.End
			}
			if got := known.Excerpt(text, len(text)/2); !utf8.ValidString(got) {
				t.Fatalf("%q became %q", text, got)
			}
		}
	})
}

// BenchmarkCall masks what the gateway logs of one call's arguments.
func BenchmarkCall(b *testing.B) {
	known := mask.Know("Quillon Varbeck", "9 Oak Lane")
	for name, args := range map[string]any{
		"small":    map[string]string{"router_id": "R-2", "account": "A-1"},
		"personal": map[string]string{"text": "I am Quillon Varbeck of 9 Oak Lane. Call 202-555-0143 or write to owner@example.com, please."},
		"100KB":    map[string]string{"text": strings.Repeat("the router is down again and I need help ", 2500)},
	} {
		encoded, _ := json.Marshal(args)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				known.Read(encoded, 120).Excerpt()
			}
		})
	}
}

// BenchmarkLength shows that the time for a byte does not grow with the text, also for texts made to be slow.
func BenchmarkLength(b *testing.B) {
	known := mask.Know("Quillon Varbeck", "aaaa", strings.Repeat("a ", 200))
	for _, c := range [][2]string{
		{"prose", "Hello, I am Quillon Varbeck and the router at 9 Oak Lane is down. "},
		{"digits", "1 "},
		{"capitals", "Aa "},
		{"one word", "a"},
		{"mail", "a.a@"},
		{"streets", "rua "},
		{"escapes", `\`},
		{"keys", "name="},
		{"passwords", "pin:"},
		{"cuts", "a… "},
	} {
		for _, size := range []int{10_000, 1_000_000} {
			text := strings.Repeat(c[1], size/len(c[1]))
			b.Run(fmt.Sprint(c[0], "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					known.Find(text)
				}
			})
		}
	}
}
