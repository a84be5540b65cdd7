package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/store"
)

const secretPrefix = "whsec_"

// SigningSecret returns the secret with which a webhook's messages are signed, in the form that
// Standard Webhooks libraries take. Unless the owner names one, each URL has its own, generated.
func (r Receiver) SigningSecret(ctx context.Context) (string, error) {
	own, err := r.secret(ctx)
	if err != nil || strings.HasPrefix(own, secretPrefix) {
		return own, err
	}
	key := []byte(own)
	if own == "" {
		root, err := r.DB.Key(ctx, "webhooks")
		if err != nil {
			return "", err
		}
		derived := hmac.New(sha256.New, root)
		derived.Write([]byte(r.Webhook.String()))
		key = derived.Sum(nil)
	}
	return secretPrefix + base64.StdEncoding.EncodeToString(key), nil
}

func (r Receiver) postWebhook(ctx context.Context, m store.Message) error {
	secret, err := r.SigningSecret(ctx)
	if err != nil {
		return err
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	body, err := json.Marshal(m.Notice)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(m.ID, now, body)
	if err != nil {
		return err
	}
	return post(ctx, r.Webhook, body, map[string]string{
		"Content-Type":                          "application/json",
		standardwebhooks.HeaderWebhookID:        m.ID,
		standardwebhooks.HeaderWebhookTimestamp: strconv.FormatInt(now.Unix(), 10),
		standardwebhooks.HeaderWebhookSignature: signature,
	})
}

func (r Receiver) postNtfy(ctx context.Context, m store.Message) error {
	token, err := r.secret(ctx)
	if err != nil {
		return err
	}
	title, body := words(m.Notice)
	headers := map[string]string{"Content-Type": "text/plain; charset=utf-8", "Click": m.Notice.Link, "Title": mime.BEncoding.Encode("UTF-8", title)}
	if m.Notice.Topic == audit.OnAlert {
		headers["Priority"] = "high"
	}
	if token != "" {
		headers["Authorization"] = "Bearer " + token
	}
	return post(ctx, r.Ntfy, []byte(body), headers)
}

// post follows no redirect: the owner trusted one address.
func post(ctx context.Context, to config.Endpoint, body []byte, headers map[string]string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "porta")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if withURL, failed := errors.AsType[*url.Error](err); failed {
		err = withURL.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
