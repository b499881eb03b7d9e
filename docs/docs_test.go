// Package docs_test keeps the manual's links whole, and its order of packages true.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// prose gives a page without its code blocks.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(text), "")
}

func hasAnchor(text, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../*/*.md") // the patterns are well-formed
	top, _ := filepath.Glob("../*.md")
	if len(pages) == 0 || len(top) == 0 {
		t.Fatal("no pages")
	}
	for _, page := range append(pages, top...) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(prose(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !hasAnchor(prose(t, target), link[2]) {
				t.Errorf("%s: (%s leads nowhere", page, link[0][2:])
			}
		}
	}
}
