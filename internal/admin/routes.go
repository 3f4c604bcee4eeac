package admin

func (s *Server) addOperations() {
	s.addStatus()
	s.addSplits()
	s.addExperiments()
	s.addPredict()
}
