from selection where list_contains($graders, grader)
