// A block of 1 × 1 × 0.5.
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 1, 1, 0.5};
MeshSize{:} = 0.085;

Physical Surface("sides") = {1:4};
Physical Surface("bottom") = {5};
Physical Surface("top") = {6};
Physical Volume("block") = {1};
