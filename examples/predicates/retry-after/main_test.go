package main

import (
	"testing"
	"testing/synctest"
	"time"

	"example.com/poolgate/wasm-sdk/go/poolgate"
)

func ask(status int, retryAfter string) poolgate.Advice {
	req := poolgate.Request{Facts: poolgate.Facts{ResponseHeaders: map[string]string{"retry-after": retryAfter}}}
	return shouldRetry(&req, &poolgate.Attempt{Status: status, Sent: true})
}

func TestAdvice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retry := func(delay time.Duration) poolgate.Advice {
			return poolgate.Advice{Action: poolgate.RetryAnother, Delay: delay}
		}
		in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(httpDate) }
		for _, c := range []struct {
			status int
			header string
			want   poolgate.Advice
		}{
			{429, "2", retry(2 * time.Second)},
			{529, " 0.5 ", retry(500 * time.Millisecond)},
			{429, in(3 * time.Second), retry(3 * time.Second)},
			{429, in(-time.Hour), retry(0)},
			{429, "", retry(0)},
			{429, "soon", retry(0)},
			{429, "-1", retry(0)},
			{429, "NaN", retry(0)},
			{429, "11", poolgate.Advice{Action: poolgate.Stop}},
			{429, "1e30", poolgate.Advice{Action: poolgate.Stop}},
			{503, "2", poolgate.Advice{Action: poolgate.BuiltIn}},
		} {
			if got := ask(c.status, c.header); got != c.want {
				t.Errorf("%d with Retry-After %q: got %+v, want %+v", c.status, c.header, got, c.want)
			}
		}
	})
}

// The backend takes 10 requests in each second, and gets a burst of 25.
func TestABurstOverARateLimitIsServedWhole(t *testing.T) {
	served := func(predicate func(status int, retryAfter string) poolgate.Advice) (count int) {
		taken := map[time.Duration]int{}
		for range 25 {
			var now time.Duration
			for range 3 { // the first attempt, and the default two retries
				second := now.Truncate(time.Second)
				if taken[second]++; taken[second] <= 10 {
					count++
					break
				}
				advice := predicate(429, "1")
				if advice.Action != poolgate.RetryAnother {
					break
				}
				now += advice.Delay
			}
		}
		return count
	}
	builtIn := served(func(int, string) poolgate.Advice { return poolgate.Advice{Action: poolgate.Stop} })
	if plugin := served(ask); plugin != 25 || builtIn != 10 {
		t.Errorf("served %d with the plugin and %d without, want 25 and 10", plugin, builtIn)
	}
}
