// The unit disc.
SetFactory("OpenCASCADE");
Disk(1) = {0, 0, 0, 1};
MeshSize{:} = 0.06;
Mesh.MeshSizeMax = 0.06;

Physical Curve("rim") = {1};
Physical Surface("disc") = {1};
