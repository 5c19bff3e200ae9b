package models

import "github.com/scoria-ml/scoria/oa/hub"

// Option changes how a model is loaded.
type Option func(*settings)

type settings struct {
	hub []hub.Option
}

// WithHub passes options to hub.Open, such as the revision or a report of downloads.
func WithHub(opts ...hub.Option) Option {
	return func(s *settings) { s.hub = append(s.hub, opts...) }
}

func settingsOf(opts []Option) (s settings) {
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return s
}
