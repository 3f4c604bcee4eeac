package admin

func (s *Server) addOperations() {
	s.addStatus()
	s.addSplits()
	s.addCanaries()
	s.addExperiments()
	s.addPredict()
	s.addPredictions()
	s.addFeedback()
	s.addShadows()
	s.addComparisons()
	s.addProposals()
}
