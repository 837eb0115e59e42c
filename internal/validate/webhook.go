package validate

import "strings"

const maxURLLength = 2000

// Webhook gives the URL that body asks for, if it passes check. It fails as View.Request does.
func Webhook(body []byte, check func(url string) error) (string, error) {
	root, err := parseJSON(body)
	if err != nil {
		return "", err
	}
	var c checker
	fields := c.object(root, "url")
	if fields != nil && fields["url"] == nil {
		c.fault(root.missing("url"), "is required; give an address such as https://example.com/hooks/reports")
	}
	url, ok := c.text(fields["url"], maxURLLength)
	if url = strings.TrimSpace(url); ok {
		if err := check(url); err != nil {
			c.fault(fields["url"], "%v", err)
		}
	}
	return url, c.err()
}
