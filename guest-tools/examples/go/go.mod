module outline

go 1.24
