package pooldebug

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// formatCount returns a non-negative integer of any type with commas between groups of digits.
func formatCount(count any) string {
	digits := fmt.Sprint(count)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// formatDuration rounds d to a precision that suits its length.
func formatDuration(d time.Duration) string {
	switch {
	case d >= time.Minute:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Millisecond).String()
}

// formatText quotes a name or key that would otherwise be invisible or misleading: one that is
// empty, has leading or trailing space, or has a control or bidirectional formatting character.
func formatText(text string) string {
	hasUnprintable := strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	if text == "" || text != strings.TrimSpace(text) || hasUnprintable {
		return strconv.Quote(text)
	}
	return text
}
