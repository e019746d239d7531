// Gmsh 5.0.0 saved text.msh and binary.msh from this, in format 4.2 with edges and faces.
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 2, 1, 1};
Rectangle(7) = {0.5, 0.25, 0.5, 1, 0.5};
Point(21) = {0.25, 0.5, 0}; Point(22) = {1.5, 0.5, 0}; Line(21) = {21, 22};
Point(23) = {1, 0.5, 0.8}; Point(24) = {1, 0.75, 0};
Surface{7} In Volume{1}; Point{23} In Volume{1}; Curve{21} In Surface{5}; Point{24} In Surface{5};
Physical Volume("rock") = {1}; Physical Surface("west") = {1}; Physical Surface("fault") = {7}; Physical Surface("base") = {5};
MeshSize{:} = 2;
