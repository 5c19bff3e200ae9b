package tensor

type site struct{}

func (r *recorder) siteOfStep() *site { return nil }
