package serve

import (
	"encoding/base64"
	"image"
	"strings"

	"github.com/scoria-ml/scoria/oa/images"
	"github.com/scoria-ml/scoria/oa/models"
)

// image reads the value of a field as a file in base64, bare or in a data URL. It checks the file's header, and leaves
// the pixels until the model wants them.
func (p *parameters) image(name, text string) models.ImageSource {
	if head, data, found := strings.Cut(text, ";base64,"); found && strings.HasPrefix(strings.ToLower(head), "data:") {
		text = data
	}
	// Encoders differ in their padding, their alphabet and the lines that they make.
	file, err := base64.RawStdEncoding.DecodeString(standardBase64.Replace(text))
	if err != nil {
		p.reject(name, " must be a JPEG or PNG file in base64, or a data URL of one; the server fetches no URL")
		return nil
	}
	if _, _, err := images.Size(file); err != nil {
		p.reject(name, ": %v", err)
	}
	name = p.prefix + name
	return func() (image.Image, error) {
		decoded, err := images.Decode(file)
		if err != nil { // the model would number it by its place in a shared batch
			return nil, invalid(name, ": %v", err)
		}
		return decoded, nil
	}
}

var standardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "")
