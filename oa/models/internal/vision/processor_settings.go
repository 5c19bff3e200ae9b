package vision

import (
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"math"
	"regexp"
	"slices"

	"github.com/scoria-ml/scoria/oa/images"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

type processorSettings struct {
	Resizes    bool           `json:"do_resize"`
	Size       sizeSetting    `json:"size"`
	Square     bool           `json:"default_to_square"` // what a lone number means as the size
	Filter     *images.Filter `json:"resample"`
	Crops      bool           `json:"do_center_crop"`
	Crop       sizeSetting    `json:"crop_size"`
	Rescales   bool           `json:"do_rescale"`
	Factor     float64        `json:"rescale_factor"`
	Normalizes bool           `json:"do_normalize"`
	Mean       perChannel     `json:"image_mean"`
	Deviation  perChannel     `json:"image_std"`
	KeptShare  float64        `json:"crop_pct"` // only ConvNext reads it
}

// defaultsOf knows transformers' classes by the start of their names.
func defaultsOf(class string) (c processorSettings, known bool) {
	c = processorSettings{
		Resizes: true, Filter: new(images.Bicubic), Rescales: true, Factor: 1. / 255,
		Normalizes: true, Mean: perChannel{0.5}, Deviation: perChannel{0.5},
	}
	switch class {
	case "ViT":
		c.Size.side, c.Square, c.Filter = 224, true, new(images.Bilinear)
	case "DeiT":
		c.Size.side, c.Square, c.Crops, c.Crop.side = 256, true, true, 224
	case "ConvNext":
		c.Size.Shortest, c.KeptShare = 384, 0.875
	case "CLIP":
		c.Size.Shortest, c.Crops, c.Crop.side = 224, true, 224
		c.Mean, c.Deviation = perChannel{0.48145466, 0.4578275, 0.40821073}, perChannel{0.26862954, 0.26130258, 0.27577711}
	default:
		return c, false
	}
	return c, true
}

var classEnding = regexp.MustCompile(`(ImageProcessor(Fast|Pil)?|FeatureExtractor)$`)

// ReadProcessor applies or refuses each setting that changes pixels. The class stands in if the settings name none.
func ReadProcessor(s checkpoint.Settings, class string) (*Processor, error) {
	var named struct {
		New string `json:"image_processor_type"`
		Old string `json:"feature_extractor_type"`
	}
	if err := s.Read(&named); err != nil {
		return nil, err
	}
	class = classEnding.ReplaceAllString(cmp.Or(named.New, named.Old, class), "")
	c, known := defaultsOf(class)
	if !known && named.New == "" && named.Old != "" {
		return nil, s.Unsupported("feature_extractor_type")
	} else if !known {
		return nil, s.Unsupported("image_processor_type")
	}
	if err := cmp.Or(s.Read(&c), s.Allow("do_pad", "false"), s.Allow("use_square_size", "false"), s.Allow("input_data_format")); err != nil {
		return nil, err
	}
	if c.Resizes && (c.Filter == nil || *c.Filter < images.Nearest || *c.Filter > images.Hamming) {
		return nil, s.Unsupported("resample")
	}
	p := &Processor{}
	if class == "ConvNext" && !(c.KeptShare >= 0.01 && c.KeptShare <= 100) {
		return nil, s.Unsupported("crop_pct")
	}
	if c.Resizes && !c.setResizing(p, class == "ConvNext") {
		return nil, s.Unsupported("size")
	}
	if c.Crops {
		if p.fixed = c.Crop.exact(true); !isReadable(p.fixed) {
			return nil, s.Unsupported("crop_size")
		}
		p.crops = append(p.crops, p.fixed)
	}
	if !c.setValues(p) {
		return nil, fmt.Errorf("%s: rescale_factor %v, image_mean %v and image_std %v do not give three channels finite values",
			s.File, c.Factor, c.Mean, c.Deviation)
	}
	return p, nil
}

func isReadable(size image.Point) bool {
	return min(size.X, size.Y) > 0 && size.X <= MaxSide*MaxSide/size.Y
}

func (c *processorSettings) setResizing(p *Processor, isConvNext bool) (valid bool) {
	const leastWarped = 384
	size := c.Size
	p.filter = *c.Filter
	if !c.Square {
		size.Shortest = cmp.Or(size.Shortest, size.side)
	}
	side := image.Pt(size.Shortest, size.Shortest)
	switch {
	case isConvNext && size.Shortest < leastWarped:
		p.resized, p.crops, p.fixed = toShortest(int(float64(size.Shortest)/c.KeptShare)), []image.Point{side}, side
		return isReadable(side) && c.KeptShare <= float64(size.Shortest)
	case isConvNext:
		p.fixed = side
	case size.Shortest != 0:
		p.resized = toShortest(size.Shortest)
		return isReadable(side) && size.Longest == 0
	default:
		p.fixed = size.exact(c.Square)
	}
	fixed := p.fixed
	p.resized = func(image.Point) image.Point { return fixed }
	return isReadable(fixed)
}

func toShortest(side int) func(image.Point) image.Point {
	return func(from image.Point) image.Point {
		return from.Mul(side).Div(min(from.X, from.Y))
	}
}

// setValues rounds where NumPy does.
func (c *processorSettings) setValues(p *Processor) (valid bool) {
	if !c.Rescales {
		c.Factor = 1
	}
	if !c.Normalizes {
		c.Mean, c.Deviation = perChannel{0}, perChannel{1}
	}
	if counts := []int{1, 3}; !slices.Contains(counts, len(c.Mean)) || !slices.Contains(counts, len(c.Deviation)) || c.Factor == 0 {
		return false
	}
	for channel := range p.values {
		for level := range p.values[channel] {
			value := (float32(float64(level)*c.Factor) - c.Mean[channel%len(c.Mean)]) / c.Deviation[channel%len(c.Deviation)]
			if p.values[channel][level] = value; !(math.Abs(float64(value)) <= math.MaxFloat32) {
				return false
			}
		}
	}
	return true
}

// sizeSetting is written as a number, as a height and a width, or as an object.
type sizeSetting struct {
	side     int
	Height   int `json:"height"`
	Width    int `json:"width"`
	Shortest int `json:"shortest_edge"`
	Longest  int `json:"longest_edge"`
}

func (s *sizeSetting) UnmarshalJSON(text []byte) error {
	var pair []int
	if json.Unmarshal(text, &s.side) == nil {
		return nil
	}
	if json.Unmarshal(text, &pair) == nil && len(pair) == 2 {
		s.Height, s.Width = pair[0], pair[1]
		return nil
	}
	type object sizeSetting
	return json.Unmarshal(text, (*object)(s))
}

func (s *sizeSetting) exact(square bool) image.Point {
	if square && s.side != 0 {
		return image.Pt(s.side, s.side)
	}
	return image.Pt(s.Width, s.Height)
}

// perChannel is written as a list, or as one number for all.
type perChannel []float32

func (c *perChannel) UnmarshalJSON(text []byte) error {
	if len(text) > 0 && text[0] != '[' && string(text) != "null" {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]float32)(c))
}
