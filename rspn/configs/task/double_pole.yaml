type: double_pole
