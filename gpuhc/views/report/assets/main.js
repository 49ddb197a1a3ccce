setUpSummary();
setUpHierarchy();
setUpChoosing();
setUpProfile();
setUpMap();
setUpData();
