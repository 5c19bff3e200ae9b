// Package install uses Scoria as docs/install.md tells a new user to, from outside the checkout.
package install
