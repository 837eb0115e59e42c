package reportcmd

import (
	"fmt"
	"strings"
	"testing"
)

func TestConditionsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"total>=100":                   `{"field":"total","op":"gte","value":"100"}`,
		" total <> -1.5 ":              `{"field":"total","op":"neq","value":"-1.5"}`,
		"status = 'paid'":              `{"field":"status","op":"eq","value":"paid"}`,
		`"first name"==Zoë`:            `{"field":"first name","op":"eq","value":"Zoë"}`,
		"note=''":                      `{"field":"note","op":"eq","value":""}`,
		"name=Simon and O'Hara":        `{"field":"name","op":"eq","value":"Simon and O'Hara"}`,
		"note='a and b=c'":             `{"field":"note","op":"eq","value":"a and b=c"}`,
		"at<2026-01-01 12:00":          `{"field":"at","op":"lt","value":"2026-01-01 12:00"}`,
		"status in paid, open,":        `{"field":"status","op":"in","value":["paid","open"]}`,
		"status NOT IN ('a,b', \"\")":  `{"field":"status","op":"not_in","value":["a,b",""]}`,
		"email contains a=b":           `{"field":"email","op":"contains","value":"a=b"}`,
		"email not_contains x":         `{"field":"email","op":"not_contains","value":"x"}`,
		"email starts with with":       `{"field":"email","op":"starts_with","value":"with"}`,
		"note IS NULL":                 `{"field":"note","op":"is_null"}`,
		"note is not null":             `{"field":"note","op":"not_null"}`,
		"note not_null":                `{"field":"note","op":"not_null"}`,
		"total":                        "the shell takes the >",
		"total=>5":                     "is not like",
		"status=paid and total>5":      "ambiguous",
		"status='paid' or status='x'":  "ambiguous",
		"status in a,b and total >= 5": "ambiguous",
		"status!=paid,open":            "ambiguous",
		"status=paid&&total>5":         "ambiguous",
		"status=paid or open":          "ambiguous",
		"status=“paid”":                "ambiguous",
		"name='Doe, Jo'":               `{"field":"name","op":"eq","value":"Doe, Jo"}`,
		"note=NULL":                    "ambiguous",
	} {
		filter, err := parseWhere(text)
		if got := strings.TrimSpace(string(encode(filter))); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestAggregatesAndOrdersAreReadInEitherForm(t *testing.T) {
	for text, want := range map[string]string{
		"count": "{count  }", "COUNT(*)": "{COUNT  }", "sum:total": "{sum total }", "sum( total ) AS Net revenue": "{sum total Net revenue}",
	} {
		if got, err := parseAggregate(text); fmt.Sprint(got) != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"total": "{total false}", "total:desc": "{total true}", " desc DESC": "{desc true}", "a asc": "{a false}"} {
		if got, _ := parseOrder(text); fmt.Sprint(got) != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestAHeaderIsDroppedWhereverTheWritesDivideIt(t *testing.T) {
	const file = "\uFEFFa,\"b\n\"\"c\"\n1,\"\n\"\n"
	for cut := range len(file) {
		var rest strings.Builder
		w := headerless{w: &rest}
		_, _ = w.Write([]byte(file[:cut]))
		if _, _ = w.Write([]byte(file[cut:])); rest.String() != "1,\"\n\"\n" {
			t.Errorf("cut at %d: got %q", cut, rest.String())
		}
	}
}
