package await

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Request makes one HTTP request without a body, and returns the answer's status and body.
func Request(ctx context.Context, method, url string) (status int, body string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
	if err != nil {
		return 0, "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// Answers returns nil if a GET of url is answered with the status want.
func Answers(ctx context.Context, url string, want int) error {
	status, body, err := Request(ctx, http.MethodGet, url)
	if err == nil && status != want {
		return fmt.Errorf("%s answered %d, not %d: %s", url, status, want, body)
	}
	return err
}
